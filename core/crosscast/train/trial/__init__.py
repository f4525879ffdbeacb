"""A forward pass on shapes alone, which finds an author's mistakes before any backend meets them."""
