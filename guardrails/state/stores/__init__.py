"""The storage back ends, behind one interface."""
