"""What all routes share: authentication, limits on bodies, paging and problem documents."""
