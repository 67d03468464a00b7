"""Handles the routes, one module for each group of pages."""
