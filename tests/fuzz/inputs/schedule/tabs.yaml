steps:
	- tile:
			loops: [i, j]
			sizes: [8, 8]
---
steps: []	# tabs
