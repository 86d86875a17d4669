"""The Transformer (section 3 of the paper), and the folder that stores one."""
