"""Training the detectors that ship with `detect`, and measuring them on sources that were left out."""
