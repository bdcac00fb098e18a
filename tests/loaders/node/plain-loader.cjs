// The control: the agent as its README starts it. AGENT is the installer's output.
const fs = require('fs');

const settings = `${process.env.AGENT}/settings`;
const setting = (name) => fs.readFileSync(`${settings}/${name}`, 'utf8');

require(`${process.env.AGENT}/node_modules/lightrun`).start({
  apiEndpoint: setting('server'),
  lightrunSecret: setting('key'),
  pinnedCerts: [setting('pin')],
  caPath: `${settings}/ca.pem`,
  metadata: { filename: `${settings}/agent.metadata.json` },
});
