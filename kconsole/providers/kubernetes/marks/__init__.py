"""Reads the labels and annotations by which kconsole, Helm, Argo CD and kapp mark objects."""
