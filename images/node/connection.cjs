// The agent's only way to the network: to one server, with the pin checked before anything is sent.
// The agent's own check also trusts a built-in pin, hashes EC keys in its own way, and can be switched off.
'use strict';

const { setTimeout } = require('timers');

// A pending connect keeps a finished script alive even when it is unref'd. This allows for one lost SYN.
const CONNECT_MS = 2500;
// The agent never gives up on a request. Its longest is the poll, which the server ends far sooner.
const SILENCE_MS = 5 * 60 * 1000;

function endpoint(url) {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return { host, port: Number(url.port) || (url.protocol === 'http:' ? 80 : 443) };
}

function parseUrl(text, what) {
  try {
    const url = new URL(text);
    if (/^https?:$/.test(url.protocol)) return url;
  } catch {
    // The parser's message would show a proxy's password.
  }
  throw new Error(`${what} is not a valid address`);
}

// `pin` may be several, separated by commas. Returns a replacement for https.request.
module.exports = function pinnedRequest({ server, key, pin, ca, proxy, say }) {
  // Required here, since a short-lived process never needs them.
  const { X509Certificate, createHash } = require('crypto');
  const { once } = require('events');
  const { ClientRequest } = require('http');
  const net = require('net');
  const tls = require('tls');

  const serverUrl = parseUrl(`https://${server}`, 'the server');
  const proxyUrl = proxy && parseUrl(proxy, 'the proxy');
  const pins = pin.toLowerCase().split(',').map((each) => each.trim());
  const secureContext = tls.createSecureContext(ca ? { ca: [ca, ...tls.rootCertificates] } : {});
  let warned = false;

  function checkPin(host, certificate) {
    const publicKey = new X509Certificate(certificate.raw).publicKey.export({ type: 'spki', format: 'der' });
    const found = createHash('sha256').update(publicKey).digest('hex');
    if (!pins.includes(found)) return new Error(`its pin is ${found}, which is not pinned_cert_hash`);
    return tls.checkServerIdentity(host, certificate);
  }

  async function dial(url) {
    const socket = net.connect(endpoint(url));
    const giveUp = () => socket.connecting && socket.destroy(new Error('timed out connecting'));
    const startClock = () => setTimeout(giveUp, CONNECT_MS).unref();
    if (net.isIP(endpoint(url).host)) startClock();
    else socket.once('lookup', startClock);
    socket.setTimeout(SILENCE_MS, () => socket.destroy(new Error('the server is silent')));
    await once(socket, 'connect');
    // From here on, whatever wraps the socket reports its errors.
    socket.on('error', () => {});
    // Only now, because Node.js makes a new handle for each address that it tries.
    return socket.unref();
  }

  async function secure(socket, url, checkServerIdentity) {
    const { host } = endpoint(url);
    const servername = net.isIP(host) ? undefined : host;
    // rejectUnauthorized is spelled out to overrule the application's NODE_TLS_REJECT_UNAUTHORIZED.
    const trust = { secureContext, checkServerIdentity, rejectUnauthorized: true };
    const secured = tls.connect({ socket, host, servername, ...trust });
    try {
      await once(secured, 'secureConnect');
    } catch (error) {
      if (secured.authorizationError && !warned) {
        warned = true;
        say(`the Lightrun agent does not trust ${url.host}: ${error.message}`);
      }
      throw error;
    }
    return secured;
  }

  async function tunnel() {
    const plain = await dial(proxyUrl);
    const socket = proxyUrl.protocol === 'https:' ? await secure(plain, proxyUrl, tls.checkServerIdentity) : plain;
    const target = `${serverUrl.hostname}:${endpoint(serverUrl).port}`;
    const headers = { Host: target, Connection: 'keep-alive' };
    if (proxyUrl.username) {
      const credentials = decodeURIComponent(`${proxyUrl.username}:${proxyUrl.password}`);
      headers['Proxy-Authorization'] = `Basic ${Buffer.from(credentials).toString('base64')}`;
    }
    const asking = new ClientRequest({ method: 'CONNECT', path: target, headers, createConnection: () => socket });
    const [{ statusCode }] = await once(asking.end(), 'connect');
    if (statusCode !== 200) {
      socket.destroy();
      throw new Error(`the proxy answered ${statusCode}`);
    }
    return socket;
  }

  function createConnection(_, done) {
    (proxyUrl ? tunnel() : dial(serverUrl))
      .then((socket) => secure(socket, serverUrl, checkPin))
      .then((socket) => done(null, socket), done);
  }

  // ClientRequest, because tracing libraries wrap `request` and would record the key.
  return ({ method, path, headers }, onResponse) => {
    const ours = { Host: serverUrl.host, Authorization: `Bearer ${key}` };
    return new ClientRequest({ method, path, headers: { ...headers, ...ours }, createConnection }, onResponse);
  };
};
