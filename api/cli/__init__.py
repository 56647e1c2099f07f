"""The commands of `gvf`. Each imports what is slow only when it runs, so that --help is quick."""
