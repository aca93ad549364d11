"""What the images say about a pose: backgrounds, colours, contours and residuals."""
