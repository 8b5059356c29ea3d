"""From neighbourhoods to ranked lists."""
