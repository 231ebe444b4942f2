"""From a labelled file to examples: choose its columns on a sample, read each shard, then assemble them."""
