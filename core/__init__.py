"""The statistics of svmq: arrays in, values out. Nothing here uses disks, databases or clocks."""
