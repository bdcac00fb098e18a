// Starts the agent with the settings that the installer wrote.
'use strict';

const fs = require('fs');
const path = require('path');
const { setTimeout } = require('timers');
const isolatedRequire = require('./isolation.cjs');
const pinnedRequest = require('./connection.cjs');

const settingFile = (name) => path.join(__dirname, 'settings', name);
const setting = (name) => fs.readFileSync(settingFile(name), 'utf8');
const optionalSetting = (name) => (fs.existsSync(settingFile(name)) ? setting(name) : undefined);
const isInside = (folder, file) => file.startsWith(folder + path.sep);

// The folder that the agent searches for source files. It refuses `/`, where it would read the whole disk.
function sourceFolder({ script, cwd }) {
  const main = require.resolve(script);
  const [outsidePackages] = main.split('/node_modules/');
  const isPackage = outsidePackages !== main;
  if (cwd !== '/' && (isPackage || isInside(cwd, main))) return cwd;
  const nearest = isPackage ? outsidePackages : path.dirname(main);
  if (nearest === '' || nearest === '/') {
    throw new Error('the application is directly in /; move it into a folder of its own');
  }
  for (let folder = nearest; folder !== '/'; folder = path.dirname(folder)) {
    if (fs.existsSync(path.join(folder, 'package.json'))) return folder;
  }
  return nearest;
}

// Private to the user, because the agent logs each snapshot.
function logFolder() {
  const folder = path.join(__dirname, 'logs', String(process.geteuid()));
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.accessSync(folder, fs.constants.W_OK);
  } catch {
    throw new Error(`it cannot write its log to ${folder}`);
  }
  return folder;
}

function hasOwnAgent() {
  return Object.keys(require.cache).some((file) => file.includes('/node_modules/lightrun/'));
}

module.exports = async function start(launch, say) {
  if (hasOwnAgent()) throw new Error('the application loads its own copy');
  const server = setting('server');
  const workingDirectory = sourceFolder(launch);
  const logs = logFolder();
  // These win over agent.config.
  const options = {
    apiEndpoint: server,
    // The connection adds the real key, so the agent cannot log it.
    lightrunSecret: 'withheld',
    // Unused, but without a file that exists the agent logs a warning.
    caPath: require.resolve('lightrun/build/src/resources/lightrun-self-signed.pem'),
    agentConfigFile: settingFile('agent.config'),
    metadata: { filename: settingFile('agent.metadata.json') },
    workingDirectory,
    // By default the agent knows only .js.
    javascriptFileExtensions: ['.js', '.cjs', '.mjs'],
    agentLog: { agentLogTargetDir: logs },
  };
  const request = pinnedRequest({
    server,
    key: setting('key'),
    pin: setting('pin'),
    ca: optionalSetting('ca.pem'),
    proxy: optionalSetting('proxy'),
    say,
  });
  const load = isolatedRequire(request);

  // One package at a time, so that the application, which is serving by now, gets its turn in between.
  for (const name of Object.keys(load('lightrun/package.json').dependencies)) {
    load(name);
    await new Promise((resolve) => setTimeout(resolve).unref());
  }
  // The agent merges its default tag, Production, into an empty list.
  load('lightrun/build/src/agent/config').defaultConfig.metadata.registration.tags = [];
  const lightrun = load('lightrun');
  lightrun.start(options);
  await new Promise((resolve, reject) => {
    const failed = () => reject(new Error(`it could not start; see its log in ${logs}`));
    lightrun.get().once('started', resolve).once('initError', failed);
  });
};
