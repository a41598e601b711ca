import uuid

from django.db import models


class Product(models.Model):
    sku = models.TextField(unique=True)
    stock = models.IntegerField()
    updated_at = models.DateTimeField(auto_now=True)


class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    event_id = models.TextField(unique=True)
    product = models.ForeignKey(Product, on_delete=models.PROTECT)
    payload = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
