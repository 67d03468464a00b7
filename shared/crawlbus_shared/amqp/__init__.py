"""The bus: reports and URLs through RabbitMQ."""
