"""Users' own databases, as origins of rows and destinations of scores."""
