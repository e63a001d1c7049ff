"""Recording on another system: cross builds, bundles and Tizen devices."""
