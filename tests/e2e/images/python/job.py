"""A script that ends by itself: at once, or after working for as many seconds as its argument says."""

import sys
import time

from shop import price

end = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else 0)
while time.monotonic() < end:
    price(6)
    time.sleep(0.1)
print("total", price(6))
