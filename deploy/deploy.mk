# The tarball, the image and the chart. Included by the Makefile.
