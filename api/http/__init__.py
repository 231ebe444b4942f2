"""What stands around every route: the gate, limits on bodies, paging and problem documents."""
