// `node:os`. The answers are fixed, since a run must replay alike on any machine.

export const EOL = '\n';
export const platform = () => 'linux';
export const type = () => 'Linux';
export const arch = () => 'x64';
export const release = () => '';
export const hostname = () => 'localhost';
export const tmpdir = () => '/tmp';
/** A task's shell knows where its own home is. */
export const homedir = () => '~';
export const cpus = () => [{ model: 'unknown', speed: 0 }];
export const availableParallelism = () => 1;
export const userInfo = () => ({ username: 'pinard', homedir: homedir() });

export default { EOL, platform, type, arch, release, hostname, tmpdir, homedir, cpus, availableParallelism, userInfo };
