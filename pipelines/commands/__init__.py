"""What the commands share: reading arguments, preparing the process and printing results."""
