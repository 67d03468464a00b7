"""Carries reports and seed URLs through RabbitMQ."""
