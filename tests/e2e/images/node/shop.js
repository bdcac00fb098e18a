// Where the tests set their breakpoint.
exports.price = function price(quantity) {
  const total = quantity * 7;
  return total;
};
