"""A synthetic corpus in English, German and French, from a seeded synchronous grammar."""
