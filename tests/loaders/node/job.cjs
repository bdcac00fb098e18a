// Works until its input closes, and then ends by itself.
process.stdin.resume().on('end', () => {
  console.log('done');
  process.exitCode = 3;
});
