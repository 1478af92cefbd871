"""Reading folders and archives of images, or of any files."""
