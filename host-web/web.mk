# The playground. Included by the Makefile.
