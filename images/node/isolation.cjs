// A `require` for the agent and its packages alone. They run in the application's thread, but see a
// process, timers and network of their own, so nothing that the application sees needs to be patched.
'use strict';

const fs = require('fs');
const { createRequire } = require('module');
const path = require('path');
const { setInterval, setTimeout } = require('timers');
const vm = require('vm');

const overlay = (real, own) => new Proxy(real, { get: (_, name) => (name in own ? own : real)[name] });

function agentProcess() {
  const ignore = () => view;
  const view = overlay(process, {
    // The application's variables could change the agent's server, tags or proxy.
    env: { KUBERNETES_SERVICE_HOST: process.env.KUBERNETES_SERVICE_HOST },
    // Its signal listeners raise the signal again, which kills an application that is draining.
    on: ignore,
    once: ignore,
    addListener: ignore,
  });
  return view;
}

function agentGlobals() {
  const globals = {
    process: agentProcess(),
    // Waiting for these must not keep a finished script alive.
    setTimeout: (...values) => setTimeout(...values).unref(),
    setInterval: (...values) => setInterval(...values).unref(),
    // A mere look at one of these sets up Node.js's fetch, for the application too.
    fetch: undefined,
    FormData: undefined,
    Headers: undefined,
    Request: undefined,
    Response: undefined,
  };
  // Not an overlay: a Proxy checks each answer against its target, and that is a look too.
  const view = new Proxy(globals, { get: (own, name) => (name in own ? own : globalThis)[name] });
  globals.global = globals.globalThis = view;
  return globals;
}

// Nobody listens for errors on the agent's log, so a full disk would end the application.
function createLogStream(...values) {
  const stream = fs.createWriteStream(...values);
  const emit = stream.emit.bind(stream);
  stream.emit = (event, ...details) => event !== 'error' && emit(event, ...details);
  return stream;
}

// A warning about the agent's packages would read as the application's.
function withoutDeprecations(action) {
  if (process.noDeprecation) return action();
  process.noDeprecation = true;
  try {
    return action();
  } finally {
    delete process.noDeprecation;
  }
}

// Whatever the agent asks of http or https goes through `request`.
module.exports = function isolatedRequire(request) {
  const globals = agentGlobals();
  const builtins = {
    process: globals.process,
    fs: overlay(fs, { createWriteStream: createLogStream }),
    http: overlay(require('http'), { request }),
    https: overlay(require('https'), { request }),
  };
  const modules = new Map();

  function run(file) {
    const module = { exports: {} };
    modules.set(file, module);
    const source = fs.readFileSync(file, 'utf8');
    if (file.endsWith('.json')) {
      module.exports = JSON.parse(source);
    } else {
      const locals = { module, exports: module.exports, require: requireFrom(file) };
      Object.assign(locals, { __filename: file, __dirname: path.dirname(file) });
      const body = vm.compileFunction(source, Object.keys(locals), { filename: file, contextExtensions: [globals] });
      body.apply(module.exports, Object.values(locals));
    }
    return module;
  }

  function requireFrom(parent) {
    const real = createRequire(parent);
    const load = (name) => {
      const found = real.resolve(name);
      if (!path.isAbsolute(found)) return builtins[found.replace('node:', '')] ?? real(found);
      // A few packages offer newer Node.js an ES module, beside the CommonJS that is their `main`.
      if (found.endsWith('.mjs')) return load(path.dirname(found));
      return (modules.get(found) ?? run(found)).exports;
    };
    return Object.assign(load, { resolve: real.resolve, main: real.main });
  }

  return (name) => withoutDeprecations(() => requireFrom(__filename)(name));
};
