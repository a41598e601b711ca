from django.urls import path

from . import views

urlpatterns = [path("broken/", views.broken), path("fixed/", views.fixed)]
