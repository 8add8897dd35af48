/** The workflow's own index.ts, as the compiler resolves it. */
declare module "workflow:index" {
  const exported: unknown;
  export default exported;
}
