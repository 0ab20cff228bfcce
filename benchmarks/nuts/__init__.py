"""Our NUTS beside that of other libraries."""
