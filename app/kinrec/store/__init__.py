"""Every Redis command, and the formats that are stored."""
