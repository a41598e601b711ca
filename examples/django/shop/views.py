import json
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse

from .models import Order, Product


def place(event: dict[str, Any], product: Product) -> HttpResponse:
    _, created = Order.objects.get_or_create(event_id=event["id"], defaults={"product": product, "payload": event})
    if created:
        product.stock -= event["quantity"]
        product.save()
    return HttpResponse(status=204)


@transaction.atomic
def broken(request: HttpRequest) -> HttpResponse:
    """Duplicates do no harm, but two orders can read the same stock, and one save overwrites the other."""
    event = json.loads(request.body)
    return place(event, Product.objects.get(sku=event["sku"]))


@transaction.atomic
def fixed(request: HttpRequest) -> HttpResponse:
    """The product stays locked from the read to the commit."""
    event = json.loads(request.body)
    return place(event, Product.objects.select_for_update().get(sku=event["sku"]))
