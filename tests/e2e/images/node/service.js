// An HTTP service that knows nothing of Lightrun.
const { createServer } = require('http');
const { price } = require('./shop');

const answer = () => JSON.stringify({ total: price(6), title: process.title });
const server = createServer((_, response) => response.end(answer())).listen(8000);
process.once('SIGTERM', () => server.close());
