"""The online model: centre, width, hill and prior. It knows no bytes."""
