"""Questions about logged transitions, which learn nothing."""

from fastapi import APIRouter

router = APIRouter()
