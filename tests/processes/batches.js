// Asks the same question again and again, and gives who approved each time.

export async function process(inputs, ctx) {
  const approvers = [];
  for (;;) {
    const { approved, respondedBy } = await ctx.breakpoint({ question: 'Deploy the next batch?' });
    if (!approved) return approvers;
    approvers.push(respondedBy);
  }
}
