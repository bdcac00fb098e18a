// A script that ends by itself, after working for as many seconds as its argument says.
const { price } = require('./shop');

setTimeout(() => console.log('total', price(6)), 1000 * process.argv[2]);
