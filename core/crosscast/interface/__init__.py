"""What a plugin may import beside the public packages: one module for each kind of plugin."""
