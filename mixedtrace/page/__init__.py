"""The HTML page: `document` gathers the figures, and `render` packs them with the scripts in assets/."""
