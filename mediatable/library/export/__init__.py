"""Taking pictures, scores and buckets elsewhere."""
