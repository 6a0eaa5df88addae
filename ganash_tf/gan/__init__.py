"""GANash's encoder, decoder and critic, and their training."""
