// An HTTP service that prints its port, and drains on SIGTERM until its input closes.
const http = require('http');

function price(quantity) {
  const total = quantity * 7;
  return total; // breakpoint
}

const server = http.createServer((request, response) => response.end(String(price(6))));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));

process.once('SIGTERM', () => {
  console.log('draining');
  process.stdin.resume().on('end', () => server.close(() => console.log('drained')));
});
