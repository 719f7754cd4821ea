"""`serve`: a member of a consumer group that codes its partitions into the frames topic, exactly once."""
