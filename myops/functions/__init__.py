"""Typed functions with torch's signatures. Each picks an overload of torch.ops.myops."""
