"""Starter cases: model-written, with drawn pictures, so their scores say nothing about medicine."""
