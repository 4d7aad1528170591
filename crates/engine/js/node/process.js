// `node:process`: the way to the global that a process function's name hides.

const process = Reflect.get(globalThis, 'process');

export const { env, argv, platform, versions, cwd } = process;
export default process;
