"""Certifies provider adapters and gateways: one model call a case, judged by what comes out of it."""
