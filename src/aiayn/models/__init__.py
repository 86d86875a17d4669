"""The models, what the rest of the package may ask of one, and the folder that stores one."""
