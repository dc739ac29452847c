"""What is done to a model or a file: export, calibrate, check, audit and fetch."""
