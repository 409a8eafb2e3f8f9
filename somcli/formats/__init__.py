"""Tables, the model file and other files on disk."""
