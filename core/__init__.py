"""Arrays in, values out. Nothing here knows of disks, databases or clocks."""
