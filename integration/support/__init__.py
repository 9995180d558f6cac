"""What the tests share: a driver for the command line, sample data and a Spark session."""
