// An HTTP service that prints its port, as an ES module.
import http from 'node:http';

function price(quantity) {
  const total = quantity * 7;
  return total; // breakpoint
}

const server = http.createServer((request, response) => response.end(String(price(6))));
await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
console.log(server.address().port);
