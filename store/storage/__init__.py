"""svmq's own stored files, each named by its checksum."""
