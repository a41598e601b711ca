INSERT INTO shop_product (sku, stock, updated_at) VALUES ('mug', 10, now());
